"""One module for each family of cases, and `case` to write them."""
