"""From a finished run to firmware: choosing a model, confirming it on another board, and writing it out."""
