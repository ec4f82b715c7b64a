"""The hub beside Ray Jobs, a raw TCP copy and bare Kubernetes, on the same work. See docs/performance.md."""
