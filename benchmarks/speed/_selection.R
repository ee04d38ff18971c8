# Time susie on a file of doubles: Rscript _selection.R susieR ROWS FILE
# The file has y, and then each column of X. Prints the seconds, and the least probability of the first five.
arguments <- commandArgs(TRUE)
suppressMessages(library(susieR))
data <- matrix(readBin(arguments[3], "double", file.size(arguments[3]) / 8), as.integer(arguments[2]))
X <- data[, -1]
times <- c()
while (sum(times) < 8) {
  times <- c(times, system.time(fit <- susie(X, data[, 1]))[["elapsed"]])
}
cat(min(times), min(fit$pip[1:5]), "\n")
