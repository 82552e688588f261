"""The image and SQuAD recipes."""
