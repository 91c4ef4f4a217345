"""Files for other programs: CSV, ROOT, HEPData, xFitter and Parquet."""
