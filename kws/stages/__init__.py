"""The Python half of each recipe stage: `python -m kws.stages.NAME --config FILE INPUTS... OUT`."""
