# Time one peer on a CSV file: Rscript _combined.R nlme|glmmTMB FORMULA FILE
# FORMULA has the population terms. Each group g also gets its own intercept and slope in t.
# Prints the seconds, and the slope in t.
arguments <- commandArgs(TRUE)
suppressMessages(library(arguments[1], character.only = TRUE))
data <- read.csv(arguments[3], colClasses = "numeric")
data$g <- factor(data$g)
model <- as.formula(arguments[2])
if (arguments[1] == "nlme") {
  fit <- function() {
    found <- lme(
      model, data,
      random = ~ 1 + t | g,
      weights = varExp(form = ~t),
      correlation = corAR1(form = ~ t | g),
      control = lmeControl(msMaxIter = 500, msMaxEval = 2000)
    )
    fixef(found)[["t"]]
  }
} else {
  grouped <- update(model, . ~ . + (1 + t | g))
  fit <- function() fixef(glmmTMB(grouped, data, family = t_family))$cond[["t"]]
}
times <- c()
while (sum(times) < 5) times <- c(times, system.time(slope <- fit())[["elapsed"]])
cat(min(times), format(slope, digits = 15), "\n")
