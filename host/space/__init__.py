"""What can be evolved: genes, the rules that chain them, and the networks they stand for."""
