"""The Power Profiler Kit II: its samples, their calibration, and the energy between the marker's edges."""
