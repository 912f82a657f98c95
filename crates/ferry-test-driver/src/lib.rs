//! A CUDA driver for tests, built on the simulator.
