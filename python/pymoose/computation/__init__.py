"""What a computation is made of. The attribute `pymoose.computation` is the decorator."""
