// naga includes it, and our kernels use nothing of it.
