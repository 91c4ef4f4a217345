"""Files for other programs: CSV, ROOT, HEPData, YODA, xFitter, LaTeX and Parquet."""
