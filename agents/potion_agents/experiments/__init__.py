"""From run folders to a paper's figures and tables. None of it needs torch."""
