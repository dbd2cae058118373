"""Asking for reviews, and deciding them."""

from handrail.review.client import ReviewClient
from handrail.review.helper import HITLReviewHelper

__all__ = ["HITLReviewHelper", "ReviewClient"]
