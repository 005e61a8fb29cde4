"""The search itself. It sees genomes and results, and neither TensorFlow nor a serial port."""
