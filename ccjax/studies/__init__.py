"""The paper's studies, each a module with `run(job, folder)`, and the jobs of a sweep."""
