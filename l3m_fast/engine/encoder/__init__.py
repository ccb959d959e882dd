"""A BERT text encoder, about twice as fast as one in float32."""
