"""Tools for working on crash-harness. They are no part of the product."""
