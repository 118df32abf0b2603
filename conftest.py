def pytest_ignore_collect(collection_path):
    """Keep `--doctest-modules` from importing scripts, and modules that have no example."""
    if collection_path.suffix == ".py" and not collection_path.name.startswith("test_"):
        return b">>> " not in collection_path.read_bytes() or None
    return None
