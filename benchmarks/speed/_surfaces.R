# Time bam on a CSV file: Rscript _surfaces.R mgcv FORMULA FILE
# Prints the seconds, and the noise sd.
arguments <- commandArgs(TRUE)
suppressMessages(library(mgcv))
data <- read.csv(arguments[3], colClasses = "numeric")
model <- as.formula(arguments[2])
times <- c()
while (sum(times) < 8) {
  times <- c(times, system.time(fit <- bam(model, data = data, discrete = TRUE, nthreads = 2))[["elapsed"]])
}
cat(min(times), format(sqrt(fit$sig2), digits = 15), "\n")
