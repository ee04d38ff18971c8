# Predict each fold from the others with mgcv: Rscript _surfaces.R FORMULA IN OUT
# The column `fold` has the folds. Writes each row's prediction.
suppressMessages(library(mgcv))
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[2])
predicted <- numeric(nrow(data))
for (fold in unique(data$fold)) {
  is_held <- data$fold == fold
  fit <- bam(as.formula(arguments[1]), data = data[!is_held, ], method = "fREML")
  predicted[is_held] <- predict(fit, data[is_held, ])
}
writeLines(format(predicted, digits = 15), arguments[3])
