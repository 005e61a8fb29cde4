"""Turns a .tflite file into C that is specialised to its shapes."""
