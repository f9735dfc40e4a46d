"""Reports: provenance, comparisons, tables and pages."""
