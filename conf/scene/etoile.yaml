# A mast at the edge of the Place de l'Étoile in Paris.
name: etoile
site_m: [10, -60, 15]
bearing_deg: 120
