"""Workloads that measure what a person waits for or hears."""
