"""A roll-out as one call of C++. `AutoregressiveGenerator.roll_out` is its oracle."""
