"""What is built on top of training and evaluating, and adds no branch to them."""
