# The usual way to select an Ising network: one glmnet path per variable, chosen by EBIC with gamma 0.25,
# and an edge wherever both of its ends keep it (van Borkulo et al. 2014).
# For each 0/1 CSV file named, prints the seconds of processor time, and writes FILE.edges.
suppressMessages(library(glmnet))

neighbours <- function(x, i) {
  path <- suppressWarnings(glmnet(x[, -i], x[, i], family = "binomial"))
  ebic <- deviance(path) + path$df * (log(nrow(x)) + 2 * 0.25 * log(ncol(x) - 1))
  append(as.vector(path$beta[, which.min(ebic)] != 0), FALSE, i - 1)
}

for (file in commandArgs(trailingOnly = TRUE)) {
  x <- as.matrix(read.csv(file, header = FALSE))
  storage.mode(x) <- "double"
  # glmnet refuses a response with fewer than two rows in a class.
  usable <- pmin(colSums(x), colSums(1 - x)) > 1
  kept <- matrix(FALSE, ncol(x), ncol(x))
  time <- system.time(for (i in which(usable)) kept[i, ] <- neighbours(x, i), gcFirst = FALSE)
  write.table((kept & t(kept)) * 1, paste0(file, ".edges"), row.names = FALSE, col.names = FALSE)
  cat(time[["user.self"]] + time[["sys.self"]], "\n")
}
