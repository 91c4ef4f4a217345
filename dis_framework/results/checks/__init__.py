"""What must hold for a run's numbers to be right, one check to a module. `registry` lists them."""
