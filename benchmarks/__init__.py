"""DeLL's own measurements: a folder for each question, and a module for each measurement."""
