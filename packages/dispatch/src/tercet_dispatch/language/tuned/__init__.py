"""The offline reader. Rules list all that the words could say, and a small network weighs those readings."""
