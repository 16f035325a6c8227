# Usage: seconds|rules FILE. Prints C5.0's fit time, or the mean accuracy, rule count and condition count of its
# rule sets over the folds.
suppressMessages(library(C50))
arguments <- commandArgs(trailingOnly = TRUE)
task <- arguments[1]
dataset <- read.csv(arguments[2], stringsAsFactors = TRUE, na.strings = "")
X <- dataset[setdiff(names(dataset), c("y", "fold"))]

evaluate_fold <- function(fold) {
  is_test <- dataset$fold == fold
  model <- C5.0(X[!is_test, ], dataset$y[!is_test], rules = TRUE)
  accuracy <- 100 * mean(predict(model, X[is_test, ]) == dataset$y[is_test])
  lines <- strsplit(model$rules, "\n")[[1]]
  is_rule_start <- grepl("^conds=", lines)
  # Two bounds on one feature count as one condition, as in treelearn's rules.
  conditions <- paste(cumsum(is_rule_start), sub('.* att="([^"]*)".*', "\\1", lines))[grepl("^type=", lines)]
  c(accuracy, sum(is_rule_start) + 1, length(unique(conditions)))
}

if (task == "seconds") {
  cat(min(replicate(2, system.time(C5.0(X, dataset$y))[["elapsed"]])))
} else {
  cat(rowMeans(sapply(unique(dataset$fold), evaluate_fold)))
}
