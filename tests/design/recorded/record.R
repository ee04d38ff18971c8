# Rscript record.R ROWS.csv FORMULAS.txt ANSWERS.json; generate.py calls it.
paths <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(paths[1], stringsAsFactors = TRUE)
rows$a <- rows$a == "True"
rows$b <- rows$b == "True"

# A matrix's rank, and its residual sum of squares, which together identify its span.
span <- function(X) {
  if (!ncol(X)) return(c(0, sum(rows$y^2)))
  decomposition <- qr(X)
  c(decomposition$rank, sum(qr.resid(decomposition, rows$y)^2))
}

# R leaves out a level wherever an earlier term merely contains the margin, which can lose columns,
# as in x:z + x:g. So the span of its terms with a column for every level is recorded too.
every_level <- function(expanded) {
  ones <- matrix(1, nrow(rows), attr(expanded, "intercept"))
  Reduce(cbind, lapply(attr(expanded, "term.labels"), every_column), ones)
}
every_column <- function(term) {
  frame <- model.frame(reformulate(term), rows)
  columns <- lapply(frame, function(v) if (is.numeric(v)) cbind(v) else outer(v, unique(v), "=="))
  Reduce(function(A, B) do.call(cbind, lapply(seq_len(ncol(B)), function(j) A * B[, j])), columns)
}

answer <- function(text) {
  expanded <- terms(as.formula(text))
  jsonlite::toJSON(list(
    formula = text,
    intercept = attr(expanded, "intercept") == 1,
    terms = I(attr(expanded, "term.labels")),
    matrix = span(model.matrix(expanded, rows)),
    every_level = span(every_level(expanded))
  ), auto_unbox = TRUE, digits = 8)
}
answers <- paste(sapply(readLines(paths[2]), answer), collapse = ",\n")
writeLines(sprintf('{"version":"%s","answers":[\n%s\n]}', R.version.string, answers), paths[3])
