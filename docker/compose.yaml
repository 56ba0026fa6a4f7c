# A head that runs the demo on two workers. From the repository's root:
#   export RAY_AUTH_TOKEN=$(openssl rand -hex 32)
#   docker compose -f docker/compose.yaml up --build --exit-code-from head
name: tabcollate

x-node: &node
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  shm_size: 1gb
  environment:
    RAY_ADDRESS: head:6379
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a long random string}
    SHARED_DIR: /home/ray/shared
  volumes:
    - shared:/home/ray/shared

services:
  head:
    <<: *node
    # The demo waits until the workers have joined, because the head offers no CPU.
    command:
      - bash
      - -c
      - >-
        ray start --head --port=6379 --num-cpus=0 --object-store-memory=500000000
        && python examples/train_with_ray.py
    healthcheck:
      test: [CMD, ray, health-check, "--address=head:6379"]
      interval: 5s
      retries: 20

  worker:
    <<: *node
    command: ray start --address=head:6379 --num-cpus=2 --object-store-memory=500000000 --block
    depends_on:
      head:
        condition: service_healthy
    deploy:
      replicas: 2

volumes:
  shared:
