"""Why a message's deliveries failed: storing what consumers report, and inferring the rest."""
