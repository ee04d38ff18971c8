# Time one peer on a CSV file: Rscript _groups.R lme4|fixest FORMULA FILE
# Prints the seconds, and the first slope.
arguments <- commandArgs(TRUE)
suppressMessages(library(arguments[1], character.only = TRUE))
data <- read.csv(arguments[3], colClasses = "numeric")
model <- as.formula(arguments[2])
if (arguments[1] == "lme4") {
  for (name in intersect(names(data), c("g", "s", "d", "dept"))) data[[name]] <- factor(data[[name]])
  fit <- function() fixef(lmer(model, data))[2]
} else {
  setFixest_nthreads(0)
  fit <- function() coef(feols(model, data, cluster = ~g, notes = FALSE))[1]
}
times <- c()
while (sum(times) < 5) times <- c(times, system.time(slope <- fit())[["elapsed"]])
cat(min(times), slope, "\n")
