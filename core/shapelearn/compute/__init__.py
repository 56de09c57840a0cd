"""Execution of numerical work: JIT compilation, thread pools, clusters and progress reporting."""
