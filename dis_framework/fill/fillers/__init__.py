"""The built-in fillers, one to a module. `filling.built_in_fillers` names them."""
