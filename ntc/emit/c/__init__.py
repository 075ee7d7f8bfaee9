"""The C back end: a trained model as a source file and a header, for any small device."""
