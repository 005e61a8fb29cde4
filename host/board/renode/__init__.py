"""The Zephyr image of the nRF52840 DK, unchanged, in Renode."""
