"""How the time of `combine` grows with the rows, for tables with diagonal errors and 120 shared sources."""

from harness import cpu_seconds, peak_megabytes, report

import dis_framework as disfw


def seconds(rows):
    """For two tables with these rows in all, and the errors of their average."""
    from spectrum_cases import table_with_sources

    tables = [table_with_sources(seed, rows // 2, 120) for seed in (1, 2)]
    return cpu_seconds(lambda: disfw.combine(tables).spectrum.errors, 5)


if __name__ == "__main__":
    few, many = seconds(600), seconds(6000)
    detail = f"{many:.2f} s against {few:.3f} s, {peak_megabytes():.0f} MB"
    report("combine of 6,000 rows / of 600", many / few, at_most=12, detail=detail)
