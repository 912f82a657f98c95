//! Parses, executes and checks PTX.
