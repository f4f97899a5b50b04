"""The paper's studies, each a module with `run(job, work)` that names the figure it drew."""
