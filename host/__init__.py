"""The part of evoboard that runs on a computer: commands, and one subpackage for each job."""
