"""Work that takes many runs or lessons: sweeps, the paper's tables and calibration."""
