"""What all models share: their contract, simulation, averages, transforms and intervals."""
