"""From a target as it was measured to the folders that install it on two gateways."""
