# Time one peer on a CSV file: Rscript _dependence.R fixest|estimatr FORMULA FILE
# Prints the seconds, and the first slope's standard error, clustered by g.
arguments <- commandArgs(TRUE)
suppressMessages(library(arguments[1], character.only = TRUE))
data <- read.csv(arguments[3], colClasses = "numeric")
data$g <- as.integer(data$g)
model <- as.formula(arguments[2])
if (arguments[1] == "fixest") {
  setFixest_nthreads(0)
  fit <- function() se(feols(model, data, cluster = ~g, notes = FALSE))[2]
} else {
  fit <- function() lm_robust(model, data, clusters = g, se_type = "CR2")$std.error[2]
}
times <- c()
while (sum(times) < 5) times <- c(times, system.time(stderr <- fit())[["elapsed"]])
cat(min(times), format(stderr, digits = 15), "\n")
