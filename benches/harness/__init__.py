"""Runs each workload on learnd and on its fastest peer, and compares them."""
