# Time mmrm on a CSV file: Rscript _visits.R mmrm FORMULA FILE
# Prints the seconds for a fit and its table, and the last coefficient's standard error.
arguments <- commandArgs(TRUE)
suppressMessages(library(mmrm))
data <- read.csv(arguments[3], stringsAsFactors = TRUE)
data$patient <- factor(data$patient)
model <- as.formula(paste(arguments[2], "+ us(visit | patient)"))
times <- c()
while (sum(times) < 20) {
  times <- c(times, system.time(table <- coef(summary(mmrm(model, data))))[["elapsed"]])
}
cat(min(times), format(table[nrow(table), "Std. Error"], digits = 15), "\n")
