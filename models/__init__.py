"""The families of generators, the critic that they share, and in `rnn` the layers."""
