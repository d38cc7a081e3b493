"""Matrix products by the layers' own routine, on the CPUs where torch's are far slower."""

from seqwgan.models.products.binding import bound_product, faster_products

__all__ = ["bound_product", "faster_products"]
