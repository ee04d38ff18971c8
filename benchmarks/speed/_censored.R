# Time survreg on a CSV file whose y is censored at 0: Rscript _censored.R FORMULA FILE
# Prints the seconds, and the first slope.
arguments <- commandArgs(TRUE)
library(survival)
data <- read.csv(arguments[2], colClasses = "numeric")
model <- update(as.formula(arguments[1]), Surv(y, y > 0, type = "left") ~ .)
times <- c()
while (sum(times) < 3) {
  times <- c(times, system.time(fit <- survreg(model, data, dist = "gaussian"))[["elapsed"]])
}
cat(min(times), format(coef(fit)[[2]], digits = 15), "\n")
