echo install-plan
