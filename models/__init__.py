"""The generator and the critic, and in `rnn` the layers that they run on."""
