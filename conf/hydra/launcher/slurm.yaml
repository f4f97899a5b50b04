# A job array. A job that runs out of time is queued again, and resumes from its checkpoint.
defaults:
  - submitit_slurm

timeout_min: 60
max_num_timeout: 3
cpus_per_task: 4
mem_gb: 8
array_parallelism: 64
