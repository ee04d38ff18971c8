# Fit each response in a CSV file with mgcv: Rscript _smooths.R IN OUT
# The first column is x. Writes each fit's values, and then each fit's standard errors.
suppressMessages(library(mgcv))
arguments <- commandArgs(TRUE)
data <- as.matrix(read.csv(arguments[1], header = FALSE))
x <- data[, 1]
found <- apply(data[, -1], 2, function(y) {
  unlist(predict(gam(y ~ s(x, k = 20), method = "REML"), se.fit = TRUE))
})
write.table(found, arguments[2], sep = ",", row.names = FALSE, col.names = FALSE)
