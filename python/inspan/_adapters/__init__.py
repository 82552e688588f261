"""What a trial changes in other libraries, each as soon as its script has imported it."""
